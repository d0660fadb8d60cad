"""What training shows its user: the report and its charts."""
