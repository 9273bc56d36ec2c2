//! Policies as people write and save them.
