"""What follows from the IR once it is read: about pointers, loops and calls."""
