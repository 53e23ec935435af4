"""Import this first where no API docs are made, and no call can set `describe_fields`."""

import veilstat_schemas

veilstat_schemas.describe_fields = False
