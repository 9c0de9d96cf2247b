"""Records from past conversations and activity: `job.backfill` sends a file through IngestData."""
