"""Reading whole numbers: from a page and a way to judge marks, to text."""
