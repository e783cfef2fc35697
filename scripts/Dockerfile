# An image of the static binary that scripts/release has built. docs/install.md says how to use it.
# It needs a shell for the `exec` tool, and zone files for jobs. Add what your skills need.
FROM alpine:3.22
RUN apk add --no-cache bash tzdata \
    && adduser -D -H -h /var/lib/peacrab -u 10001 peacrab \
    && install -d -m 700 -o peacrab -g peacrab /var/lib/peacrab

ARG BOARD=x86_64
# A version starts with a digit, which leaves out peacrab-core-*.
COPY peacrab-[0-9]*-linux-${BOARD} /usr/local/bin/peacrab

USER peacrab
ENV PEACRAB_HOME=/var/lib/peacrab
VOLUME /var/lib/peacrab
EXPOSE 18790
ENTRYPOINT ["/usr/local/bin/peacrab"]
# A published port cannot reach the container's loopback.
CMD ["serve", "--listen", "0.0.0.0:18790"]
