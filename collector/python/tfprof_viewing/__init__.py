"""What `tfprof view` puts around TensorBoard. None of it runs in a job."""
