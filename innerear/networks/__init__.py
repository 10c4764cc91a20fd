"""The border with torch: devices, the sampler and each network."""
