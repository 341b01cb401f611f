<testsuite><error/><testcase name="a&amp;"><flakyFailure><![CDATA[x]]></flakyFailure><failure/></testcase></testsuite>
