"""An operator."""

import math

import compgen

compgen.OPERATORS.register("gcd", math.gcd)
