FROM python:3.11-slim AS build
WORKDIR /opt/source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY api api
COPY examples examples
COPY schemas schemas
COPY service service
COPY migrations migrations
RUN python3 -m venv /opt/veilstat \
    && /opt/veilstat/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM python:3.11-slim
COPY --from=build /opt/veilstat /opt/veilstat
# Without VEILSTAT_DATABASE_URL the SQLite file goes here.
RUN install -d -o 10001 /opt/data
VOLUME /opt/data
ENV PATH=/opt/veilstat/bin:$PATH XDG_DATA_HOME=/opt/data
USER 10001
EXPOSE 8000
HEALTHCHECK --interval=10s --start-period=20s \
    CMD ["python3", "-c", "import urllib.request as u; u.urlopen('http://127.0.0.1:8000/readyz')"]
ENTRYPOINT ["veilstat"]
CMD ["serve", "--host", "0.0.0.0", "--port", "8000"]
