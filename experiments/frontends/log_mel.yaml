# The baseline of the comparison of frontends.
extends: classify
