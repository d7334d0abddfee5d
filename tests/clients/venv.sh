#!/usr/bin/env bash
# Defines the function with which each suite installs its Python packages. PYTHON names the interpreter.

# install_requirements FILE VENV
install_requirements() {
    # The copy is made last, so an interrupted install starts over.
    if ! cmp -s "$1" "$2/requirements.txt"; then
        "${PYTHON:-python3}" -m venv --clear "$2"
        "$2/bin/pip" install --quiet --disable-pip-version-check --no-compile -r "$1"
        cp "$1" "$2/requirements.txt"
    fi
}
