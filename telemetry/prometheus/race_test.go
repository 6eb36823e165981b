//go:build race

package headroomprom_test

const raceDetector = true
