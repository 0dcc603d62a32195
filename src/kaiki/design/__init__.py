"""What is learned from the data, and a block's products: Xb, X'v, X'WX and row-wise x'Ax."""
