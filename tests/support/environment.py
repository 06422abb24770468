"""Nothing of the developer's own set-up may steer a test to a real service."""

import os
import signal

from hypothesis.internal.conjecture import providers


def isolate():
    # Hypothesis draws on the constants of whichever of our modules are loaded, even when it is
    # seeded. A test's examples would then depend on the tests that ran before it.
    providers.HypothesisProvider._local_constants = providers._local_constants
    # A shell ignores Ctrl-C in its background jobs, and commands would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for name in [*os.environ]:
        if name.startswith(("ARCHIVER_", "AWS_", "SCRAPY_")) or name.lower().endswith("_proxy"):
            del os.environ[name]
    os.environ |= {
        # Scrapy's own cookie middleware would download the list of public suffixes.
        "TLDEXTRACT_PUBLIC_SUFFIX_LIST_URLS": "",
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ENDPOINT_URL": "http://127.0.0.1:9",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    }
