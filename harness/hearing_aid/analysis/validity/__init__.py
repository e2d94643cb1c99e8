"""Did this take measure the aid? A dead aid, a pulled cable and a muted input all record no howl."""
