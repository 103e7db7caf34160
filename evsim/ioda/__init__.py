"""The two model files of the IODA extension for NetLogo: interactions, and a matrix."""
