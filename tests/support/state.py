def pending(state, crawl, domain):
    """The data of each URL that the state has of a domain, and whether it is leased."""
    waiting = [(data, False) for _, data in state.waiting(crawl, domain)]
    return waiting + [(data, True) for *_, its, data in state.leases(crawl) if its == domain]
