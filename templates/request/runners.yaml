# How the usual test runners are called. The first whose `files` the app has is taken.
# `own` runs in the app's folder, and `hidden` in a copy of the hidden tests.

- files: [pyproject.toml, setup.py, setup.cfg, pytest.ini, requirements.txt]
  own: PYTHONPATH="$APP:$APP/src" pytest -q -p no:cacheprovider --junitxml="$REPORTS/own.xml"
  hidden: pytest -q -p no:cacheprovider -o pythonpath="$APP $APP/src" -o junit_family=xunit1 --junitxml="$REPORTS/hidden.xml"
  dockerfile: |
    FROM python:3.11-slim-bookworm
    # Add all that the app and its tests import, but not the app itself.
    RUN python3 -m pip install --no-cache-dir pytest
    COPY --chown=nobody . /app
    WORKDIR /app
    USER nobody

- files: [Cargo.toml]
  own: |
    printf '[profile.default.junit]\npath = "%s/own.xml"\n' "$REPORTS" >"$REPORTS/nextest.toml"
    cargo nextest run --no-fail-fast --config-file "$REPORTS/nextest.toml"
  hidden: |
    cp -R "$APP" ../app && mkdir -p ../app/tests || exit
    for file in $(find . -name '*.rs'); do cp "$file" "../app/tests/hidden_${file##*/}"; done
    printf '[profile.default.junit]\npath = "%s/hidden.xml"\n' "$REPORTS" >../nextest.toml
    cd ../app && cargo nextest run --no-fail-fast --config-file ../nextest.toml --test 'hidden_*'

- files: [go.mod]
  own: gotestsum --junitfile "$REPORTS/own.xml" -- -count=1 ./...
  hidden: |
    cp -R "$APP" ../app && rm -rf ../app/hiddentests && cp -R . ../app/hiddentests || exit
    cd ../app && gotestsum --junitfile "$REPORTS/hidden.xml" -- -count=1 ./hiddentests/...

- files: [pom.xml]
  own: |
    mvn --batch-mode --quiet test
    status=$?; cp target/surefire-reports/TEST-*.xml "$REPORTS"; exit $status
  hidden: |
    cp -R "$APP" ../app && rm -rf ../app/src/test ../app/target && mkdir -p ../app/src/test || exit
    cp -R . ../app/src/test/java && cd ../app && mvn --batch-mode --quiet test
    status=$?; cp target/surefire-reports/TEST-*.xml "$REPORTS"; exit $status
