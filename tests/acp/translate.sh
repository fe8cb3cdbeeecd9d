#!/bin/sh
# Runs the agent in its arguments for acplint 0.1.0, which spells three things unlike the protocol's schema. It has the
# version as a string, a prompt's blocks under `content`, and the kinds of update in camel case.
sed -uE 's/("protocolVersion": ?)"1"/\11/; /session.prompt/s/"content"/"prompt"/' | "$@" |
    sed -uE 's/("protocolVersion":)1/\1"1"/; :kind; s/("sessionUpdate":"[a-zA-Z]*)_([a-z])/\1\U\2/; t kind'
