// Package rules holds the house rules that no stock linter checks, as tests: which package may
// import which, and that a statement has one effect.
package rules
