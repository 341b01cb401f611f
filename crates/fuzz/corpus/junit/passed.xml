<?xml version="1.0"?>
<testsuites><testsuite name="s"><testcase classname="c" name="a[1]"/><testcase name="b" status="skipped"><skipped/></testcase></testsuite></testsuites>
