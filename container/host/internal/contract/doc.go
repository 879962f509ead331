// Package contract has the tests that every host must pass. They run against a real Docker engine, and
// against the Worker on real workerd.
package contract
