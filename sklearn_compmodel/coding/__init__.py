"""The bits of data, tables and whole models, from codes that encode and decode."""

from .battery import marginal_bits
from .data import data_bits
from .models import (
    decode_model,
    encode_model,
    header_bits,
    largest_base,
    model_bits,
    stored_bits,
)

__all__ = [
    "data_bits",
    "decode_model",
    "encode_model",
    "header_bits",
    "largest_base",
    "marginal_bits",
    "model_bits",
    "stored_bits",
]
