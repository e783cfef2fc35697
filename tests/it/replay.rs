//! What a provider sent goes back to it as it came.
