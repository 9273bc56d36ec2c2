"""The part of the SDK that runs only inside a plugin, where the WASI bindings exist."""
