"""What a trial does besides giving its result: the files it opens, the signals it gets."""
