# Serves the folder BLOCKLAB_LIVE_COURSE in place of the image's course, and follows its edits with no restart.
# Only the API reads it, as user 10001. Workers take labs from the database.
services:
  api:
    volumes:
      - type: bind
        source: ${BLOCKLAB_LIVE_COURSE:?Name the course's folder in .env}
        target: /course
        read_only: true
        bind: {create_host_path: false}
      # It starts as a copy of the image's cache, so cells that were run for the image are not run again.
      - site-cache:/opt/site

volumes:
  site-cache:
