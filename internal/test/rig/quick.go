//go:build !slow

package rig

// Thorough is set in the slow suite, where tests use every harness, their full sizes and the default image.
const Thorough = false
