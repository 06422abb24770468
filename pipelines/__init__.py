"""The item pipelines, installed as `archiver.pipelines`."""
