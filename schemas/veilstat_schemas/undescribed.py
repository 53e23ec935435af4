"""Turns `describe_fields` off by being imported, which is all that a fork server can be told."""

import veilstat_schemas

veilstat_schemas.describe_fields = False
