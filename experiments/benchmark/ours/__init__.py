"""The sides of the cases that time fkjax."""
