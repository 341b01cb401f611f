format: 1
target: app
run: pytest -q -p no:cacheprovider -o junit_family=xunit1 --junitxml="$REPORTS/hidden.xml"
