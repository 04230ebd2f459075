"""How work is spread over the processor's cores, and kept from fighting for them."""
