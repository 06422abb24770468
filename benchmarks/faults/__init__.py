"""A seeded soak: faults are injected into real crawls and jobs, and the archive is then checked.

| Module | Job |
|---|---|
| `__main__` | Runs rounds until enough faults have hit, and prints the counts |
| `round` | One archive's life: crawls, jobs, and a check after each |
| `stage` | A round's folder, servers and results |
| `origin` | The sites that are crawled, which know what the archive should hold |
| `commands` | Runs a command again until it succeeds, as an operator would |
| `injectors` | The kinds of fault, each of which says whether it hit anything |
| `schedule` | When faults strike a crawl or a job |
| `checks` | What must hold of the archive |
"""
