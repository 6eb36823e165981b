package main

import (
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/gin-gonic/gin"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/internal/guardtest"
)

func TestEventStreamsHoldNoSlot(t *testing.T) {
	engine := gin.New()
	engine.Use(guarded(guardtest.New(t, headroom.WithMaxLimit(1))))
	engine.GET("/events", func(c *gin.Context) {
		c.SSEvent("greeting", "hello")
		c.Writer.Flush()
		<-c.Request.Context().Done()
	})
	server := httptest.NewServer(engine)
	defer server.Close()
	for range 3 {
		response, err := server.Client().Get(server.URL + "/events")
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		if response.StatusCode != 200 {
			t.Errorf("got %d", response.StatusCode)
		}
	}
}

func TestUploadsAreRemovedFromDisk(t *testing.T) {
	directory := t.TempDir()
	t.Setenv("TMPDIR", directory)
	spilled := func() int {
		files, _ := os.ReadDir(directory)
		return len(files)
	}
	engine := gin.New()
	engine.MaxMultipartMemory = 1
	engine.Use(guarded(guardtest.New(t)))
	engine.POST("/photos", func(c *gin.Context) {
		if _, err := c.MultipartForm(); err != nil || spilled() != 1 {
			t.Errorf("%v, with %d files on disk", err, spilled())
		}
	})
	server := httptest.NewServer(engine)
	defer server.Close()
	form := "--b\r\nContent-Disposition: form-data; name=photo; filename=a.jpg\r\n\r\npixels\r\n--b--\r\n"
	response, err := server.Client().Post(server.URL+"/photos", "multipart/form-data; boundary=b", strings.NewReader(form))
	if err != nil {
		t.Fatal(err)
	}
	response.Body.Close()
	guardtest.Await(t, "the upload is removed", func() bool { return spilled() == 0 })
}
