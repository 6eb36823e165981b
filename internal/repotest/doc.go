// Package repotest holds the tests of the repository as a whole: which way
// imports point, what importing costs, and that the docs match the code.
package repotest
