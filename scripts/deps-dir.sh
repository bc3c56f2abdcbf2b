#!/bin/sh
# Prints the folder of dependencies that Debian does not package. Checkouts share it.
echo "${SLUICE_DEPS:-${XDG_CACHE_HOME:-$HOME/.cache}/sluice}"
