"""The certificates that tryouts trusts."""

import ssl


def tls_context() -> ssl.SSLContext:
    """Return a context with the system's certificates, and those of SSL_CERT_FILE. Python often has none on macOS."""
    import truststore

    context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.set_default_verify_paths()
    return context
