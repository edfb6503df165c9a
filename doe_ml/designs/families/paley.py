"""Hadamard and conference matrices, by the constructions of Paley (1933) and by doubling."""

from itertools import product

import numpy as np

from doe_ml.study.domains import Floats, Ints


def conference(order: int) -> Floats | None:
    """Build a conference matrix: orthogonal columns, 0 on the diagonal, else ±1. Or None."""
    if order == 2:
        return np.array([[0.0, 1], [1, 0]])
    if order % 2 or order < 2:
        return None
    if (core := _jacobsthal(order - 1)) is not None:
        # Skew-symmetric for a multiple of four, and otherwise symmetric.
        ones = np.ones((order - 1, 1))
        return np.block([[np.zeros((1, 1)), ones.T], [ones if order % 4 else -ones, core]])
    if order % 8 == 0 and (skew := conference(order // 2)) is not None:
        unit = np.eye(order // 2)
        return np.block([[skew, skew + unit], [skew - unit, -skew]])
    return None


def hadamard(order: int) -> Floats | None:
    """Build a Hadamard matrix: orthogonal columns of ±1, the first constant. Or None."""
    if order % 4 or order < 4:
        return None
    sylvester = np.array([[1.0, 1], [1, -1]])
    if (skew := conference(order)) is not None:
        matrix = skew + np.eye(order)
    elif order % 8 and (symmetric := conference(order // 2)) is not None:
        diagonal = np.kron(np.eye(order // 2), [[1, -1], [-1, -1]])
        matrix = np.kron(symmetric, sylvester) + diagonal
    elif (half := hadamard(order // 2)) is not None:
        matrix = np.kron(half, sylvester)
    else:
        return None
    return np.asarray(matrix * matrix[:, :1], dtype=float)


def _jacobsthal(size: int) -> Floats | None:
    """1 where two elements of the field of this odd size differ by a square, else -1 or 0."""
    prime = next(divisor for divisor in range(3, size + 1, 2) if size % divisor == 0)
    degree = round(np.log(size) / np.log(prime))
    if prime**degree != size:
        return None
    places = prime ** np.arange(degree)
    character = np.zeros(size)
    character[_powers(prime, degree) @ places] = np.resize([1, -1], size - 1)
    elements = np.arange(size)[:, None] // places % prime
    return np.asarray(character[(elements[None] - elements[:, None]) % prime @ places])


def _powers(prime: int, degree: int) -> Ints:
    """The field's non-zero elements, as the coefficients of 1, x, x², ... for a primitive x."""
    one = (1,) + (0,) * (degree - 1)
    for reduction in product(range(1, prime), *[range(prime)] * (degree - 1)):  # x^degree
        powers = [one]
        while True:
            *rest, top = powers[-1]
            shifted = zip((0, *rest), reduction, strict=True)
            if (power := tuple((a + top * b) % prime for a, b in shifted)) == one:
                break
            powers.append(power)
        if len(powers) == prime**degree - 1:
            return np.array(powers)
    raise AssertionError("every finite field has a primitive element")
