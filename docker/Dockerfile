# For training jobs on CPUs, with one process and no MPI.
# image.py gives it its context. See docs/jobs.md.
FROM ubuntu:24.04

COPY set_up.sh *.whl /tmp/abele/
RUN sh /tmp/abele/set_up.sh
ENV PATH=/opt/abele/bin:$PATH \
    LD_LIBRARY_PATH=/opt/abele/lib/python3.11/site-packages/abele/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}

# With no shell in between, the platform's SIGTERM reaches the launcher.
ENTRYPOINT ["abele-job"]
CMD ["train"]
