"""HTML pages made from run records. They decide nothing."""
