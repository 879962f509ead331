package proc

import "slices"

// DefaultPath is the PATH of a process that is given no other.
const DefaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// Environ lists variables as a process takes them.
func Environ(variables map[string]string) []string {
	environ := make([]string, 0, len(variables))
	for name, value := range variables {
		environ = append(environ, name+"="+value)
	}
	slices.Sort(environ)
	return environ
}
