"""How much each factor changes the response: effects, comparisons, ranks and shares."""
