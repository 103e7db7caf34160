"""Reading and writing files safely, whatever their format."""
