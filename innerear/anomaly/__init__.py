"""How far an ear is from the normal ones that the models learned."""
