"""Operations on jobs from outside the workers: defining, submitting, watching, controlling and reading them.

The commands, the Python clients and the dashboard share these functions. All of them talk to Kafka and never to a
worker.
"""
