//go:build !race

package headroom_test

const raceDetector = false
