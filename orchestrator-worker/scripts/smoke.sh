#!/bin/sh
# Checks the Worker at BERTH_URL with BERTH_API_TOKEN. With --turn it also calls the model once.
cd "$(dirname "$0")/../.." && exec ${BERTH_PROGRAM:-go run ./cmd/berth} conformance "${BERTH_URL:?}" "$@"
