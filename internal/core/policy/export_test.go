package policy

// LossBound is open to the tests, which cover the packages below this one too.
var LossBound = View.lossBound
