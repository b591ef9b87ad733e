// Package term is the root of the packages that write for a person to read:
//
//   - escape: keeps untrusted text from being read as anything but text.
//   - progress: shows how far a long job has come.
//
// They may import none of gasket's other packages.
package term
