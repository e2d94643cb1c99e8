"""Bench procedures: scenarios that find figures of their own, such as the maximum stable gain."""
