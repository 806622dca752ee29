"""The field's standard tests (Hupkes et al. 2020): localism, commutativity, overgeneralisation, and a profile."""
