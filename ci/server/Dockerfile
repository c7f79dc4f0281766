# The context is the top of this repository.
FROM python:3.15-slim AS build
COPY . /source
RUN python -m venv /opt/golden && /opt/golden/bin/pip install --no-cache-dir --constraint /source/constraints.txt /source

FROM python:3.15-slim
COPY --from=build /opt/golden /opt/golden
RUN useradd --create-home --uid 10001 golden
USER golden
WORKDIR /home/golden
ENV PATH=/opt/golden/bin:$PATH
EXPOSE 8377
HEALTHCHECK --start-period=30s CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8377/health', timeout=5)"]
CMD ["golden", "serve", "--team", "--host", "0.0.0.0", "--workers", "4"]
