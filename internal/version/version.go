// Package version says which release this is.
package version

// Release is replaced at link time in a release build.
var Release = "dev"
