format: 1
seconds: 120
own:
  claim: OWN-TESTS
  run: pytest -q -p no:cacheprovider --junitxml="$REPORTS/own.xml" tests
