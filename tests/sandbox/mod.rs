//! The sandbox, against guests that try to break it.
