"""The wrappings around a module: compression, bundles, objects and archives."""
